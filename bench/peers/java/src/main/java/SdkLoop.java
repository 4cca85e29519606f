import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import software.amazon.awssdk.core.SdkBytes;
import software.amazon.awssdk.http.apache.ApacheHttpClient;
import software.amazon.awssdk.services.kinesis.KinesisClient;
import software.amazon.awssdk.services.kinesis.model.PutRecordsRequestEntry;
import software.amazon.awssdk.services.kinesis.model.ShardIteratorType;

/** Bare loops on the AWS SDK for Java v2, which speaks CBOR. */
public final class SdkLoop {
  private static final int MAX_ENTRIES = 500;
  private static final int MAX_REQUEST_BYTES = 4_000_000;

  private static final ExecutorService THREADS = Executors.newFixedThreadPool(8);
  private static final KinesisClient CLIENT =
      KinesisClient.builder().httpClient(ApacheHttpClient.create()).endpointOverride(Job.endpoint("KINESIS")).build();

  public static void main(String[] arguments) throws Exception {
    Job.serve(
        job -> {
          switch (job.text("do")) {
            case "read" -> read(job.text("stream"));
            case "write" -> write(job.text("stream"), job.number("count"), job.payloads());
            default -> throw new IllegalArgumentException("unknown job " + job);
          }
        });
  }

  private static void read(String stream) throws Exception {
    List<Callable<Tally>> readers = new ArrayList<>();
    for (var shard : CLIENT.listShards(request -> request.streamName(stream)).shards()) {
      readers.add(() -> readShard(stream, shard.shardId()));
    }
    Job.mark("ready");
    Tally total = new Tally();
    for (var result : THREADS.invokeAll(readers)) total.add(result.get());
    Job.mark(total.done());
  }

  private static Tally readShard(String stream, String shard) {
    Tally tally = new Tally();
    var oldest = ShardIteratorType.TRIM_HORIZON;
    String next =
        CLIENT.getShardIterator(r -> r.streamName(stream).shardId(shard).shardIteratorType(oldest)).shardIterator();
    while (true) {
      String iterator = next;
      var page = CLIENT.getRecords(request -> request.shardIterator(iterator).limit(10_000));
      for (var record : page.records()) tally.touch(record.data().asByteBuffer());
      if (page.records().isEmpty() || page.millisBehindLatest() == 0) return tally;
      next = page.nextShardIterator();
    }
  }

  private static void write(String stream, int count, byte[][] payloads) {
    Job.mark("ready");
    for (int next = 0; next < count; ) {
      List<PutRecordsRequestEntry> entries = new ArrayList<>(MAX_ENTRIES);
      for (int bytes = 0; next < count && entries.size() < MAX_ENTRIES && bytes < MAX_REQUEST_BYTES; next++) {
        byte[] payload = payloads[next % payloads.length];
        var entry = PutRecordsRequestEntry.builder().partitionKey(Integer.toString(next));
        entries.add(entry.data(SdkBytes.fromByteArrayUnsafe(payload)).build());
        bytes += payload.length;
      }
      Integer failed = CLIENT.putRecords(request -> request.streamName(stream).records(entries)).failedRecordCount();
      if (failed != null && failed != 0) throw new IllegalStateException("the server refused records");
    }
    Job.mark("done " + count + " 0");
  }
}
