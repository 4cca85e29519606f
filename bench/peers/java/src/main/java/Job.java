import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Collectors;

/** One line from the harness. The protocol is described in bench/support/contender.py. */
record Job(Map<String, String> words) {
  private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));

  interface Runner {
    void run(Job job) throws Exception;
  }

  static void serve(Runner runner) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          error.printStackTrace();
          Runtime.getRuntime().halt(1);
        });
    for (String line; (line = INPUT.readLine()) != null; System.out.println("idle")) {
      var pairs = Arrays.stream(line.split(" ")).map(word -> word.split("=", 2));
      runner.run(new Job(pairs.collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]))));
    }
    System.exit(0);
  }

  static void mark(String line) {
    System.out.println(line);
    try {
      INPUT.readLine();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  static URI endpoint(String service) {
    return URI.create(System.getenv("AWS_ENDPOINT_URL_" + service));
  }

  boolean has(String name) {
    return words.containsKey(name);
  }

  String text(String name) {
    return words.get(name);
  }

  int number(String name) {
    return Integer.parseInt(words.get(name));
  }

  byte[][] payloads() throws IOException {
    return Files.readAllLines(Path.of(text("corpus"))).stream().map(String::getBytes).toArray(byte[][]::new);
  }
}
