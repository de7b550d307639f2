import java.util.stream.IntStream;

/** Gets hot enough to be compiled, then meets what the JVM finds out by faults. */
public class Hot {
  static int length(int[] array) {
    return array.length;
  }

  static int descend(int depth) {
    return descend(depth + 1) + 1;
  }

  public static void main(String[] arguments) {
    System.out.println(
        IntStream.range(0, 2_000_000).parallel().mapToLong(i -> length(new int[i % 9])).sum());
    System.gc();
    try {
      length(null);
    } catch (NullPointerException e) {
      System.out.println("null");
    }
    try {
      descend(0);
    } catch (StackOverflowError e) {
      System.out.println("overflow");
    }
    System.exit(3);
  }
}
