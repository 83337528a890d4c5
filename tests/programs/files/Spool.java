// Leaves a temporary file or folder in each step.
import java.io.File;
import java.nio.file.Files;

public class Spool {
  public static void main(String[] args) throws Exception {
    for (int step = 0; step < 100; step++) {
      File.createTempFile("old", ".bin"); // @old
      Files.createTempFile("new", ".bin"); // @new
      Files.createTempDirectory("folder"); // @folder
      Thread.sleep(20);
    }
  }
}
