import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.CRC32;
import java.util.zip.DataFormatException;
import java.util.zip.Inflater;
import software.amazon.awssdk.core.interceptor.*;
import software.amazon.awssdk.http.Protocol;
import software.amazon.awssdk.http.nio.netty.NettyNioAsyncHttpClient;
import software.amazon.awssdk.services.cloudwatch.CloudWatchAsyncClient;
import software.amazon.awssdk.services.dynamodb.DynamoDbAsyncClient;
import software.amazon.awssdk.services.kinesis.KinesisAsyncClient;
import software.amazon.awssdk.services.kinesis.KinesisAsyncClientBuilder;
import software.amazon.awssdk.services.kinesis.model.GetRecordsRequest;
import software.amazon.kinesis.common.*;
import software.amazon.kinesis.coordinator.Scheduler;
import software.amazon.kinesis.exceptions.KinesisClientLibException;
import software.amazon.kinesis.lifecycle.events.*;
import software.amazon.kinesis.metrics.NullMetricsFactory;
import software.amazon.kinesis.processor.ShardRecordProcessor;
import software.amazon.kinesis.processor.SingleStreamTracker;
import software.amazon.kinesis.retrieval.polling.PollingConfig;

/** A KCL 3 worker for one job. */
public final class Kcl {
  private static final long CHECKPOINT_NANOS = Duration.ofSeconds(5).toNanos();
  private static final AtomicLong POLLS = new AtomicLong();

  // Polling is cheaper over HTTP/1.1, and fan-out needs HTTP/2.
  private static final KinesisAsyncClient POLLING =
      kinesis()
          .httpClientBuilder(NettyNioAsyncHttpClient.builder().protocol(Protocol.HTTP1_1).maxConcurrency(64))
          .build();
  private static final DynamoDbAsyncClient DYNAMODB =
      DynamoDbAsyncClient.builder().endpointOverride(Job.endpoint("DYNAMODB")).build();
  private static final CloudWatchAsyncClient CLOUDWATCH =
      CloudWatchAsyncClient.builder().endpointOverride(Job.endpoint("CLOUDWATCH")).build();
  private static KinesisAsyncClient subscribing;

  private final Job job;
  private final Tally total = new Tally();
  private final CountDownLatch complete = new CountDownLatch(1);
  private boolean begun;

  private Kcl(Job job) {
    this.job = job;
  }

  public static void main(String[] arguments) throws Exception {
    Job.serve(job -> new Kcl(job).run());
  }

  private static KinesisAsyncClientBuilder kinesis() {
    var countPolls =
        new ExecutionInterceptor() {
          public void afterExecution(Context.AfterExecution call, ExecutionAttributes attributes) {
            if (call.request() instanceof GetRecordsRequest) POLLS.incrementAndGet();
          }
        };
    return KinesisAsyncClient.builder()
        .endpointOverride(Job.endpoint("KINESIS"))
        .overrideConfiguration(settings -> settings.addExecutionInterceptor(countPolls));
  }

  private void run() throws Exception {
    Scheduler scheduler = scheduler();
    Thread worker = new Thread(scheduler);
    long pollsAtStart = POLLS.get();
    worker.start();
    if (job.text("do").equals("follow")) {
      while (POLLS.get() - pollsAtStart < job.number("settle")) Thread.sleep(50);
      Job.mark("ready");
      long before = POLLS.get();
      Thread.sleep(job.number("seconds") * 1000L);
      Job.mark("done " + (POLLS.get() - before) + " 0");
    } else {
      complete.await();
      Job.mark(total.done());
    }
    scheduler.shutdown();
    worker.join();
  }

  private Scheduler scheduler() {
    if (job.has("fan_out") && subscribing == null) subscribing = KinesisClientUtil.createKinesisAsyncClient(kinesis());
    var oldest = InitialPositionInStreamExtended.newInitialPosition(InitialPositionInStream.TRIM_HORIZON);
    var configs =
        new ConfigsBuilder(
            new SingleStreamTracker(job.text("stream"), oldest),
            job.text("group"),
            job.has("fan_out") ? subscribing : POLLING,
            DYNAMODB,
            CLOUDWATCH,
            job.text("worker"),
            Processor::new);
    var leases = configs.leaseManagementConfig().initialPositionInStream(oldest);
    // Otherwise it asks the instance metadata service what it runs on.
    leases.workerUtilizationAwareAssignmentConfig().disableWorkerMetrics(true);
    var retrieval = configs.retrievalConfig();
    var coordinator = configs.coordinatorConfig();
    var polling = new PollingConfig(POLLING);
    if (job.has("poll")) {
      polling.idleTimeBetweenReadsInMillis(job.number("poll"));
      coordinator.shardConsumerDispatchPollIntervalMillis(job.number("poll"));
    }
    if (!job.has("fan_out")) retrieval.retrievalSpecificConfig(polling);
    return new Scheduler(
        configs.checkpointConfig(),
        coordinator,
        leases,
        configs.lifecycleConfig(),
        configs.metricsConfig().metricsFactory(new NullMetricsFactory()),
        configs.processorConfig(),
        retrieval);
  }

  /** The clock starts once the worker has its leases, just before it reads. */
  private synchronized void begin() {
    if (!begun && job.text("do").equals("read")) Job.mark("ready");
    begun = true;
  }

  private final class Processor implements ShardRecordProcessor {
    private final Gunzip gunzip = job.has("gzip") ? new Gunzip() : null;
    private String shard;
    private long checkpointed = System.nanoTime();

    Processor() {
      begin();
    }

    public void initialize(InitializationInput input) {
      shard = input.shardId();
    }

    public void processRecords(ProcessRecordsInput input) {
      Tally tally = new Tally();
      for (var record : input.records()) tally.touch(gunzip == null ? record.data() : gunzip.apply(record.data()));
      if (job.text("do").equals("watch")) System.out.println(shard);
      if (job.has("count") && total.add(tally) >= job.number("count")) complete.countDown();
      if (System.nanoTime() - checkpointed < CHECKPOINT_NANOS) return;
      checkpointed = System.nanoTime();
      try {
        input.checkpointer().checkpoint();
      } catch (KinesisClientLibException error) {
        System.err.println("No checkpoint: " + error);
      }
    }

    public void leaseLost(LeaseLostInput input) {}

    public void shardEnded(ShardEndedInput input) {}

    public void shutdownRequested(ShutdownRequestedInput input) {}
  }

  /** Reuses its inflater and buffer, which a GZIPInputStream for each record would not. */
  private static final class Gunzip {
    private static final int HEADER_BYTES = 10;
    private static final int TRAILER_BYTES = 8;
    private final Inflater inflater = new Inflater(true);
    private final byte[] output = new byte[1 << 16];

    ByteBuffer apply(ByteBuffer data) {
      int expected = Integer.reverseBytes(data.getInt(data.limit() - TRAILER_BYTES));
      inflater.reset();
      inflater.setInput(data.slice(data.position() + HEADER_BYTES, data.remaining() - HEADER_BYTES));
      try {
        int size = inflater.inflate(output);
        CRC32 crc = new CRC32();
        crc.update(output, 0, size);
        if ((int) crc.getValue() != expected) throw new DataFormatException("wrong CRC");
        return ByteBuffer.wrap(output, 0, size);
      } catch (DataFormatException error) {
        throw new IllegalStateException(error);
      }
    }
  }
}
