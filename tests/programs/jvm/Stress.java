import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.util.stream.IntStream;

/** Threads allocate while classes are loaded, compiled and unloaded. usage: Stress SECONDS */
public class Stress {
  /** Loaded afresh for every round. */
  public static class Work implements Runnable {
    @Override
    public void run() {
      for (int i = 0; i < 2000; i++) {
        ByteBuffer.allocateDirect(64 + i);
      }
    }
  }

  static void loop(long deadline) {
    URL[] path = {Stress.class.getProtectionDomain().getCodeSource().getLocation()};
    Native core = new Native();
    while (System.nanoTime() < deadline) {
      try (URLClassLoader loader = new URLClassLoader(path, null)) {
        ((Runnable) loader.loadClass("Stress$Work").getConstructor().newInstance()).run();
      } catch (Exception error) {
        error.printStackTrace();
        System.exit(1);
      }
      IntStream.range(1, 2000).forEach(size -> core.destroy(core.create(size)));
      System.gc();
    }
  }

  public static void main(String[] args) throws Exception {
    long deadline = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000L;
    Thread[] threads = new Thread[4];
    for (int i = 0; i < threads.length; i++) {
      threads[i] = new Thread(() -> loop(deadline));
      threads[i].start();
    }
    for (Thread thread : threads) {
      thread.join();
    }
    new Native().create(43208); // @witness
    System.out.println("ok");
  }
}
