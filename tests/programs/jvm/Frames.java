import java.io.FileInputStream;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import sun.misc.Unsafe;

/** Leaks 20 of each native resource that Java code can hold, some before and some after the JIT. */
public class Frames {
  static final List<Object> kept = new ArrayList<>();
  static final Native core = new Native();

  static void leak(Unsafe unsafe, Path file) throws Exception {
    core.create(10008); // @jni
    kept.add(ByteBuffer.allocateDirect(10016)); // @direct
    unsafe.allocateMemory(10024); // @unsafe
    kept.add(new FileInputStream(file.toFile())); // @descriptor
    try (FileChannel channel = FileChannel.open(file)) {
      kept.add(channel.map(FileChannel.MapMode.READ_ONLY, 0, 8192)); // @mapped
    }
  }

  static void hot(Unsafe unsafe, boolean leaky) {
    long handle = core.create(10032); // @hot_jni
    long address = unsafe.allocateMemory(10040); // @hot_unsafe
    if (!leaky) {
      core.destroy(handle);
      unsafe.freeMemory(address);
    }
  }

  public static void main(String[] args) throws Exception {
    Field field = Unsafe.class.getDeclaredField("theUnsafe");
    field.setAccessible(true);
    Unsafe unsafe = (Unsafe) field.get(null);
    Path file = Files.write(Path.of("data.bin"), new byte[8192]);
    for (int i = 0; i < 20; i++) {
      leak(unsafe, file); // @main
    }
    for (int i = 0; i < 60000; i++) {
      hot(unsafe, i % 3000 == 0);
    }
    System.out.println("ok");
  }
}
