import java.util.HashMap;

/** One small loop, with boxing and stores into old objects. */
public class Merge {
  public static void main(String[] arguments) {
    HashMap<Integer, Integer> counts = new HashMap<>();
    for (int i = 0; i < 20_000_000; ++i) counts.merge(i % 100_003, 1, Integer::sum);
    System.out.println(counts.size());
  }
}
