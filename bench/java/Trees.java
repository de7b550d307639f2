import java.math.BigInteger;
import java.util.Random;
import java.util.stream.IntStream;

/** Builds and evaluates expression trees in parallel: virtual calls, garbage and exceptions. */
public class Trees {
  interface Node {
    long value(long x);
  }

  static Node tree(Random random, int depth) {
    if (depth == 0) {
      long constant = random.nextInt(1000);
      return random.nextBoolean() ? x -> x : x -> constant;
    }
    Node left = tree(random, depth - 1);
    Node right = tree(random, depth - 1);
    switch (random.nextInt(200) / 66) {
      case 0:
        return x -> left.value(x) + right.value(x);
      case 1:
        return x -> left.value(x) * right.value(x);
      case 2:
        return x -> left.value(x) ^ right.value(x + 1);
      default:
        return x -> left.value(x) / (right.value(x) & 63);
    }
  }

  static long work(int seed) {
    Node root = tree(new Random(seed), 10);
    BigInteger product = BigInteger.ONE;
    for (int x = 0; x < 60; ++x) {
      try {
        product = product.multiply(BigInteger.valueOf(root.value(x) | 1));
      } catch (ArithmeticException e) {
        product = product.add(BigInteger.TWO);
      }
    }
    return product.toString().hashCode();
  }

  public static void main(String[] arguments) {
    System.out.println(IntStream.range(0, 2000).parallel().mapToLong(Trees::work).sum());
  }
}
