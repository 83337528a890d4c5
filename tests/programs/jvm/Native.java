/** The JNI binding of incidents/tensor.c. */
class Native {
  static {
    System.load(System.getenv("LIBTENSOR"));
  }

  native long create(long bytes);

  native void destroy(long handle);
}
