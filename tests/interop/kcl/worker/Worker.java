import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.List;
import software.amazon.awssdk.services.cloudwatch.CloudWatchAsyncClient;
import software.amazon.awssdk.services.dynamodb.DynamoDbAsyncClient;
import software.amazon.awssdk.services.kinesis.KinesisAsyncClient;
import software.amazon.kinesis.common.*;
import software.amazon.kinesis.coordinator.Scheduler;
import software.amazon.kinesis.exceptions.InvalidStateException;
import software.amazon.kinesis.exceptions.ShutdownException;
import software.amazon.kinesis.lifecycle.events.*;
import software.amazon.kinesis.metrics.NullMetricsFactory;
import software.amazon.kinesis.processor.*;
import software.amazon.kinesis.retrieval.KinesisClientRecord;
import software.amazon.kinesis.retrieval.polling.PollingConfig;

/**
 * A KCL worker that prints each record's data on a line, checkpoints each batch, and stops when stdin closes.
 *
 * <p>System properties: kinesis and dynamodb (URLs), stream, application, worker, failover (ms); optionally
 * multiStream (ACCOUNT:NAME:EPOCH), fanOut, and stopAt (the data of the last record to process on its shard).
 */
public class Worker implements ShardRecordProcessor {
  private static boolean stopping;
  private boolean stopped;

  public static void main(String[] arguments) throws Exception {
    URI kinesisUrl = URI.create(System.getProperty("kinesis"));
    KinesisAsyncClient kinesis =
        KinesisClientUtil.createKinesisAsyncClient(KinesisAsyncClient.builder().endpointOverride(kinesisUrl));
    ConfigsBuilder configs =
        new ConfigsBuilder(
            streams(),
            System.getProperty("application"),
            kinesis,
            DynamoDbAsyncClient.builder().endpointOverride(URI.create(System.getProperty("dynamodb"))).build(),
            CloudWatchAsyncClient.builder().endpointOverride(kinesisUrl).build(),
            System.getProperty("worker"),
            new Factory());

    var leases = configs.leaseManagementConfig().failoverTimeMillis(Long.getLong("failover"));
    leases.initialPositionInStream(oldest());
    VersionSettings.shortenTimers(leases);
    var retrieval = configs.retrievalConfig();
    if (!Boolean.getBoolean("fanOut")) {
      retrieval.retrievalSpecificConfig(new PollingConfig(kinesis).idleTimeBetweenReadsInMillis(300));
    }
    Scheduler scheduler =
        new Scheduler(
            configs.checkpointConfig(),
            configs.coordinatorConfig().parentShardPollIntervalMillis(500).shardConsumerDispatchPollIntervalMillis(200),
            leases,
            configs.lifecycleConfig(),
            configs.metricsConfig().metricsFactory(new NullMetricsFactory()),
            configs.processorConfig(),
            retrieval);

    new Thread(scheduler).start();
    System.in.readAllBytes();
    // KCL's graceful shutdown can hang once a shard has ended, so the worker stops between batches by itself.
    synchronized (Worker.class) {
      stopping = true;
    }
    scheduler.shutdown();
    System.exit(0);
  }

  private static InitialPositionInStreamExtended oldest() {
    return InitialPositionInStreamExtended.newInitialPosition(InitialPositionInStream.TRIM_HORIZON);
  }

  private static StreamTracker streams() {
    String identifier = System.getProperty("multiStream");
    if (identifier == null) return new SingleStreamTracker(System.getProperty("stream"), oldest());
    return new MultiStreamTracker() {
      public List<StreamConfig> streamConfigList() {
        return List.of(new StreamConfig(StreamIdentifier.multiStreamInstance(identifier), oldest()));
      }

      public FormerStreamsLeasesDeletionStrategy formerStreamsLeasesDeletionStrategy() {
        return new FormerStreamsLeasesDeletionStrategy.NoLeaseDeletionStrategy();
      }
    };
  }

  private static class Factory implements ShardRecordProcessorFactory {
    public ShardRecordProcessor shardRecordProcessor() {
      return new Worker();
    }
  }

  public void initialize(InitializationInput input) {}

  public void processRecords(ProcessRecordsInput input) {
    synchronized (Worker.class) {
      stopped |= stopping;
      printAndCheckpoint(input);
    }
  }

  private void printAndCheckpoint(ProcessRecordsInput input) {
    KinesisClientRecord last = null;
    for (KinesisClientRecord record : input.records()) {
      if (stopped) break;
      String data = StandardCharsets.UTF_8.decode(record.data()).toString();
      System.out.println(data);
      stopped = data.equals(System.getProperty("stopAt"));
      last = record;
    }
    if (last == null) return;
    try {
      input.checkpointer().checkpoint(last.sequenceNumber(), last.subSequenceNumber());
    } catch (ShutdownException | InvalidStateException error) {
      System.err.println("No checkpoint: " + error);
    }
  }

  public void shardEnded(ShardEndedInput input) {
    if (stopped) return;
    try {
      input.checkpointer().checkpoint();
    } catch (ShutdownException | InvalidStateException error) {
      System.err.println("No checkpoint at the shard's end: " + error);
    }
  }

  public void leaseLost(LeaseLostInput input) {}

  public void shutdownRequested(ShutdownRequestedInput input) {}
}
