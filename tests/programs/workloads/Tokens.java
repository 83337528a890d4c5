import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Counts pairs of words in batches, all in short-lived small objects. usage: java Tokens BATCHES */
public class Tokens {
  static int countPairs(int batch) {
    List<String> words = new ArrayList<>();
    for (int index = 0; index < 20_000; index++) words.add("w" + (index * 31L + batch) % 997);
    Map<String, Integer> pairs = new HashMap<>();
    for (int index = 1; index < words.size(); index++)
      pairs.merge(words.get(index - 1) + ' ' + words.get(index), 1, Integer::sum);
    return pairs.size();
  }

  public static void main(String[] arguments) {
    long total = 0;
    for (int left = Integer.parseInt(arguments[0]); left > 0; left--) total += countPairs(left);
    System.out.println(total);
  }
}
