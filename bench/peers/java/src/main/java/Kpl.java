import com.google.common.util.concurrent.FutureCallback;
import com.google.common.util.concurrent.Futures;
import com.google.common.util.concurrent.MoreExecutors;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import software.amazon.kinesis.producer.KinesisProducer;
import software.amazon.kinesis.producer.KinesisProducerConfiguration;
import software.amazon.kinesis.producer.UserRecordResult;

/** The KPL, with its native child process, for one job. */
public final class Kpl implements FutureCallback<UserRecordResult> {
  // The KPL's queue has no bound of its own. This is what weir's producer holds by default.
  private static final int BUFFER_BYTES = 32 << 20;
  private static final int MOST_OUTSTANDING = 50_000;

  private final Job job;
  private final byte[][] payloads;
  private final int window;
  private final Semaphore room;
  private final AtomicInteger stored = new AtomicInteger();
  private final KinesisProducer producer;

  private Kpl(Job job) throws Exception {
    this.job = job;
    payloads = job.payloads();
    window = Math.min(MOST_OUTSTANDING, BUFFER_BYTES / payloads[0].length);
    room = new Semaphore(window);
    producer =
        new KinesisProducer(
            new KinesisProducerConfiguration()
                .setRegion("us-east-1")
                .setKinesisEndpoint("127.0.0.1")
                .setKinesisPort(Job.endpoint("KINESIS").getPort())
                .setStsEndpoint("127.0.0.1")
                .setStsPort(Job.endpoint("STS").getPort())
                .setCloudwatchEndpoint("127.0.0.1")
                .setCloudwatchPort(Job.endpoint("CLOUDWATCH").getPort())
                .setMetricsLevel("none")
                .setLogLevel("error")
                .setVerifyCertificate(false)
                .setAggregationEnabled(job.has("aggregate"))
                .setRateLimit(1_000_000)
                .setThreadingModel(KinesisProducerConfiguration.ThreadingModel.POOLED)
                .setThreadPoolSize(8));
  }

  public static void main(String[] arguments) throws Exception {
    Job.serve(job -> new Kpl(job).run());
  }

  private void run() throws Exception {
    // It aggregates only once it has the shard map, which the first put makes it fetch.
    put(0);
    drain();
    Thread.sleep(100);
    Job.mark("ready");
    int threads = job.number("threads");
    int count = job.number("count");
    List<Thread> writers = new ArrayList<>();
    for (int thread = 0; thread < threads; thread++) {
      int first = 1 + thread;
      writers.add(
          new Thread(
              () -> {
                for (int index = first; index < count; index += threads) put(index);
              }));
    }
    writers.forEach(Thread::start);
    for (Thread writer : writers) writer.join();
    drain();
    Job.mark("done " + stored.get() + " 0");
    producer.destroy();
  }

  private void put(int index) {
    room.acquireUninterruptibly();
    ByteBuffer data = ByteBuffer.wrap(payloads[index % payloads.length]);
    var result = producer.addUserRecord(job.text("stream"), Integer.toString(index), data);
    Futures.addCallback(result, this, MoreExecutors.directExecutor());
  }

  private void drain() {
    room.acquireUninterruptibly(window);
    room.release(window);
  }

  public void onSuccess(UserRecordResult result) {
    stored.incrementAndGet();
    room.release();
  }

  public void onFailure(Throwable error) {
    error.printStackTrace();
    room.release();
  }
}
