import java.nio.ByteBuffer;

final class Tally {
  long count;
  long checksum;

  void touch(ByteBuffer data) {
    int first = data.position();
    int size = data.remaining();
    count++;
    checksum += size + data.get(first) + data.get(first + size / 2) + data.get(first + size - 1);
  }

  /** Returns the new count. */
  synchronized long add(Tally other) {
    checksum += other.checksum;
    return count += other.count;
  }

  synchronized String done() {
    return "done " + count + " " + checksum;
  }
}
