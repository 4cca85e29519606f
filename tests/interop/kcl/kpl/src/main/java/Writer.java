import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.Future;
import software.amazon.kinesis.producer.KinesisProducer;
import software.amazon.kinesis.producer.KinesisProducerConfiguration;
import software.amazon.kinesis.producer.UserRecordResult;

/**
 * Puts each line of stdin with the KPL, keyed by its first word, and fails unless all are stored.
 *
 * <p>Arguments: the stream, and the TLS ports of Kinesis and STS on 127.0.0.1.
 */
public class Writer {
  public static void main(String[] arguments) throws Exception {
    String stream = arguments[0];
    long kinesisPort = Long.parseLong(arguments[1]);
    KinesisProducer producer =
        new KinesisProducer(
            new KinesisProducerConfiguration()
                .setRegion("us-east-1")
                .setKinesisEndpoint("127.0.0.1")
                .setKinesisPort(kinesisPort)
                .setStsEndpoint("127.0.0.1")
                .setStsPort(Long.parseLong(arguments[2]))
                .setCloudwatchEndpoint("127.0.0.1")
                .setCloudwatchPort(kinesisPort)
                .setMetricsLevel("none")
                .setVerifyCertificate(false));
    try {
      List<String> lines = new BufferedReader(new InputStreamReader(System.in)).lines().toList();
      // It aggregates only once it has the shard map, which the first put makes it fetch.
      put(producer, stream, lines.get(0)).get();
      for (var result : lines.stream().skip(1).map(line -> put(producer, stream, line)).toList()) result.get();
    } finally {
      producer.destroy();
    }
    System.exit(0);
  }

  private static Future<UserRecordResult> put(KinesisProducer producer, String stream, String line) {
    return producer.addUserRecord(stream, line.split(" ")[0], ByteBuffer.wrap(line.getBytes(StandardCharsets.UTF_8)));
  }
}
