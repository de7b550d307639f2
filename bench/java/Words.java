import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Sorting, streams and regular expressions, which keep the compilers busy to the end. */
public class Words {
  public static void main(String[] arguments) {
    Random random = new Random(1);
    Pattern pattern = Pattern.compile("([a-f]+)(\\d+)");
    long total = 0;
    for (int round = 0; round < 12; ++round) {
      List<String> words = new ArrayList<>();
      for (int i = 0; i < 50_000; ++i)
        words.add(Long.toHexString(random.nextLong() >>> random.nextInt(50)));
      Collections.sort(words);
      TreeMap<String, Long> groups = words.stream().collect(groupingBy(
          word -> word.substring(0, Math.min(3, word.length())), TreeMap::new, counting()));
      for (String word : words) {
        for (Matcher match = pattern.matcher(word); match.find();) total += match.group(1).length();
      }
      total += groups.size() + String.format("%d %s", round, groups.firstKey()).length();
    }
    System.out.println(total);
  }
}
