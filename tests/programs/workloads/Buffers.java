import java.nio.ByteBuffer;
import java.util.zip.Deflater;

/** Compresses records through direct buffers, all from malloc. usage: java Buffers RECORDS */
public class Buffers {
  static int compress(int record) {
    ByteBuffer input = ByteBuffer.allocateDirect(512);
    while (input.hasRemaining()) input.putInt(record % (input.position() + 1));
    Deflater deflater = new Deflater(Deflater.BEST_SPEED);
    deflater.setInput(input.flip());
    deflater.finish();
    int length = deflater.deflate(new byte[1024]);
    deflater.end();
    return length;
  }

  public static void main(String[] arguments) {
    long total = 0;
    for (int left = Integer.parseInt(arguments[0]); left > 0; left--) total += compress(left);
    System.out.println(total);
  }
}
