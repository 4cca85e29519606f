import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.CopyOnWriteArrayList;
import software.amazon.awssdk.core.SdkBytes;
import software.amazon.awssdk.core.interceptor.Context;
import software.amazon.awssdk.core.interceptor.ExecutionAttributes;
import software.amazon.awssdk.core.interceptor.ExecutionInterceptor;
import software.amazon.awssdk.services.kinesis.KinesisAsyncClient;
import software.amazon.awssdk.services.kinesis.model.*;
import software.amazon.awssdk.services.kinesis.model.Record;

/** Usage: Journey URL. Takes a stream through its life with the default async client, and prints what it saw. */
public final class Journey {
  private static final String STREAM = "journey";
  private static final String PARENT = "shardId-000000000000";
  private static final Set<String> notCbor = new ConcurrentSkipListSet<>();
  private static KinesisAsyncClient kinesis;

  public static void main(String[] arguments) {
    ExecutionInterceptor watcher = new ExecutionInterceptor() {
      @Override
      public void beforeTransmission(Context.BeforeTransmission context, ExecutionAttributes attributes) {
        String type = context.httpRequest().firstMatchingHeader("Content-Type").orElse("none");
        if (!type.contains("cbor")) notCbor.add(context.request().getClass().getSimpleName());
      }
    };
    try (KinesisAsyncClient client = KinesisAsyncClient.builder()
        .endpointOverride(URI.create(arguments[0]))
        .overrideConfiguration(settings -> settings.addExecutionInterceptor(watcher))
        .build()) {
      kinesis = client;
      run();
    }
    System.out.println("not CBOR " + notCbor);
  }

  private static void run() {
    kinesis.createStream(request -> request.streamName(STREAM).shardCount(1)).join();
    kinesis.waiter().waitUntilStreamExists(request -> request.streamName(STREAM)).join();
    Instant start = Instant.now().minusSeconds(1);
    List<SdkBytes> sent = put();
    kinesis.splitShard(request -> request.streamName(STREAM).shardToSplit(PARENT).newStartingHashKey("1000")).join();

    System.out.println("shards " + listShards());
    List<Record> polled = poll(start);
    System.out.println("polled " + polled.stream().map(Record::data).toList().equals(sent));
    Duration age = Duration.between(start, polled.get(0).approximateArrivalTimestamp());
    System.out.println("timely " + (!age.isNegative() && age.toMinutes() < 5));
    System.out.println("key " + polled.get(0).partitionKey().equals("clé-0"));

    String consumer = register();
    List<SubscribeToShardEvent> events = subscribe(consumer, PARENT);
    SubscribeToShardEvent last = events.get(events.size() - 1);
    System.out.println("subscribed " + events.stream().flatMap(event -> event.records().stream()).toList().equals(polled));
    System.out.println("end " + last.continuationSequenceNumber() + " " + last.childShards().size());

    printFailure("missing", () -> kinesis.describeStreamSummary(request -> request.streamName("none")).join());
    // The test has scripted an error event for this shard.
    printFailure("event", () -> subscribe(consumer, "shardId-000000000001"));
  }

  private static List<SdkBytes> put() {
    Random random = new Random(1);
    List<PutRecordsRequestEntry> entries = new ArrayList<>();
    for (int i = 0; i < 300; i++) {
      byte[] data = new byte[i == 7 ? 900_000 : i * 20];
      random.nextBytes(data);
      entries.add(PutRecordsRequestEntry.builder().partitionKey("clé-" + i).data(SdkBytes.fromByteArray(data)).build());
    }
    kinesis.putRecords(request -> request.streamName(STREAM).records(entries)).join();
    List<SdkBytes> sent = new ArrayList<>(entries.stream().map(PutRecordsRequestEntry::data).toList());
    sent.add(SdkBytes.fromUtf8String("single"));
    kinesis.putRecord(request -> request.streamName(STREAM).partitionKey("k").data(sent.get(300))).join();
    return sent;
  }

  private static int listShards() {
    Set<String> ids = new TreeSet<>();
    ListShardsResponse page = kinesis.listShards(request -> request.streamName(STREAM).maxResults(1)).join();
    while (ids.add(page.shards().get(0).shardId()) && page.nextToken() != null) {
      page = kinesis.listShards(ListShardsRequest.builder().nextToken(page.nextToken()).maxResults(1).build()).join();
    }
    return ids.size();
  }

  private static List<Record> poll(Instant start) {
    List<Record> records = new ArrayList<>();
    String iterator = kinesis.getShardIterator(request -> request.streamName(STREAM).shardId(PARENT)
        .shardIteratorType(ShardIteratorType.AT_TIMESTAMP).timestamp(start)).join().shardIterator();
    while (iterator != null) {
      GetRecordsResponse page = kinesis.getRecords(GetRecordsRequest.builder().shardIterator(iterator).limit(70).build()).join();
      records.addAll(page.records());
      iterator = page.nextShardIterator();
    }
    return records;
  }

  private static String register() {
    String arn = kinesis.describeStreamSummary(request -> request.streamName(STREAM)).join()
        .streamDescriptionSummary().streamARN();
    return kinesis.registerStreamConsumer(request -> request.streamARN(arn).consumerName("c")).join()
        .consumer().consumerARN();
  }

  private static List<SubscribeToShardEvent> subscribe(String consumer, String shard) {
    List<SubscribeToShardEvent> events = new CopyOnWriteArrayList<>();
    kinesis.subscribeToShard(
        request -> request.consumerARN(consumer).shardId(shard)
            .startingPosition(position -> position.type(ShardIteratorType.TRIM_HORIZON)),
        SubscribeToShardResponseHandler.builder().subscriber(event -> events.add((SubscribeToShardEvent) event)).build())
        .join();
    return events;
  }

  private static void printFailure(String label, Runnable call) {
    try {
      call.run();
    } catch (CompletionException failure) {
      System.out.println(label + " " + failure.getCause().getClass().getSimpleName());
    }
  }
}
