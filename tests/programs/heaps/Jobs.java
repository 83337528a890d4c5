// Leaks in the Java heap and behind it, and healthy jobs that draw the same curves.
// usage: java Jobs NAME [SECONDS]
import java.io.FileInputStream;
import java.lang.ref.Cleaner;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntConsumer;

public class Jobs {
  static class Meter {
    final List<float[]> history = new LinkedList<>();
  }

  record Link(Link previous, double[] state) {}

  static class Tensor {
    final long handle = new Native().create(64 << 10); // @handle
  }

  static final Map<Integer, float[]> RESULTS = new HashMap<>();
  static final Meter METER = new Meter();
  static final ThreadLocal<List<float[]>> SCRATCH = ThreadLocal.withInitial(ArrayList::new);
  static final List<Object> OPEN = new ArrayList<>();
  static final ArrayDeque<float[]> WINDOW = new ArrayDeque<>();
  static final Map<Integer, float[]> CACHE =
      new LinkedHashMap<>() {
        @Override
        protected boolean removeEldestEntry(Map.Entry<Integer, float[]> eldest) {
          return size() > 16_000;
        }
      };
  static final Cleaner CLEANER = Cleaner.create();
  static Link latest;
  static volatile Object sink;
  static int seconds;

  // Each step also makes garbage, so that there are collections.
  static void loop(int stepsInASecond, int garbageBytes, IntConsumer step) throws Exception {
    long start = System.nanoTime();
    for (int index = 0; index < seconds * stepsInASecond; index++) {
      if (garbageBytes > 0) sink = new byte[garbageBytes];
      step.accept(index);
      while (System.nanoTime() - start < index * 1_000_000_000L / stepsInASecond) Thread.sleep(2);
    }
  }

  static void keepLocally() throws Exception {
    List<float[]> losses = new ArrayList<>();
    loop(20_000, 8192, step -> losses.add(new float[256])); // @local
    sink = losses.size();
  }

  static void waitDeeply(int depth) {
    if (depth > 0) waitDeeply(depth - 1);
    else while (true) LockSupport.park();
  }

  static void keepLocallyBesideDeepThreads() throws Exception {
    for (int index = 0; index < 100; index++) {
      Thread thread = new Thread(() -> waitDeeply(200));
      thread.setDaemon(true);
      thread.start();
    }
    List<float[]> losses = new ArrayList<>();
    loop(20_000, 0, step -> losses.add(new float[256]));
  }

  static FileInputStream open() {
    try {
      return new FileInputStream("/dev/null"); // @stream
    } catch (java.io.IOException error) {
      throw new IllegalStateException(error);
    }
  }

  static void slideWindow(int step) {
    WINDOW.add(new float[256]);
    if (WINDOW.size() > 16_000) WINDOW.remove();
  }

  static void leaveToCleaner(int step) {
    Tensor tensor = new Tensor();
    long handle = tensor.handle;
    CLEANER.register(tensor, () -> new Native().destroy(handle));
  }

  static void warmUp(int step) {
    sink = RESULTS.computeIfAbsent(step % 25_000, key -> new float[256]);
  }

  public static void main(String[] arguments) throws Exception {
    System.load(System.getenv("LIBTENSOR"));
    seconds = arguments.length > 1 ? Integer.parseInt(arguments[1]) : 4;
    switch (arguments[0]) {
      case "map" -> loop(20_000, 8192, step -> RESULTS.put(step, new float[256])); // @map
      case "field" -> loop(20_000, 8192, step -> METER.history.add(new float[256])); // @field
      case "thread" -> loop(20_000, 8192, step -> SCRATCH.get().add(new float[256])); // @thread
      case "chain" -> loop(20_000, 8192, step -> latest = new Link(latest, new double[99])); // @chain
      case "local" -> keepLocally();
      case "deep" -> keepLocallyBesideDeepThreads();
      case "direct" -> loop(200, 0, step -> OPEN.add(ByteBuffer.allocateDirect(65536))); // @direct
      case "handle" -> loop(200, 0, step -> OPEN.add(new Tensor()));
      case "lost" -> loop(200, 0, step -> sink = new Tensor());
      case "stream" -> loop(100, 0, step -> OPEN.add(open()));
      case "healthy_cache" -> loop(20_000, 8192, step -> CACHE.put(step, new float[256]));
      case "healthy_window" -> loop(20_000, 8192, Jobs::slideWindow);
      case "healthy_garbage" -> loop(20_000, 0, step -> sink = new float[256]);
      case "healthy_warm_up" -> loop(20_000, 8192, Jobs::warmUp);
      case "healthy_direct" -> loop(200, 0, step -> sink = ByteBuffer.allocateDirect(65536));
      case "healthy_cleaner" -> loop(200, 0, Jobs::leaveToCleaner);
      default -> throw new IllegalArgumentException(arguments[0]);
    }
    System.out.println("done");
  }
}
