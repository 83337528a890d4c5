import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A system manager registers every sub-manager, and its detach does nothing, so closed managers
 * pile up on the plain Java heap. Run: java -Xmx400m -Xmn16m HeapManagers leaky|fixed
 */
public class HeapManagers {
  static final Map<String, Manager> SYSTEM = new ConcurrentHashMap<>();
  static boolean fixed;

  static class Manager implements AutoCloseable {
    final String id = UUID.randomUUID().toString(); // ACQUIRES
    final Map<String, float[]> tensors = new ConcurrentHashMap<>(); // ACQUIRES

    Manager() {
      SYSTEM.put(id, this); // ACQUIRES
    }

    public void close() {
      tensors.clear();
      if (fixed) SYSTEM.remove(id); // BLAME
    }
  }

  public static void main(String[] args) throws Exception {
    fixed = args[0].equals("fixed");
    for (int request = 0; request < 600000; request++) {
      try (Manager manager = new Manager()) { // ACQUIRES
        manager.tensors.put("input", new float[64]);
      }
      if (request % 600 == 0) Thread.sleep(5);
    }
  }
}
