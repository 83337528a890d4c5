// A Scala training loop over JNI arrays. The JVM's heap stays flat while native memory grows.
// Leaks per step, from two lines: one 64 KiB batch and one 16 KiB slice, never disposed.
// usage: scalac BatchLoop.scala && LIBTENSOR=$PWD/libtensor.so scala BatchLoop leaky|fixed [STEPS]
class Native {
  @native def create(bytes: Long): Long
  @native def destroy(handle: Long): Unit
}

class NDArray(bytes: Long) {
  private val handle = BatchLoop.core.create(bytes)
  def slice(): NDArray = new NDArray(bytes / 4)
  def dispose(): Unit = BatchLoop.core.destroy(handle)
}

object BatchLoop {
  System.load(sys.env("LIBTENSOR"))
  val core = new Native

  def updateMetric(batch: NDArray, leaky: Boolean): Unit = {
    val labels = batch.slice() // @blame
    if (!leaky) labels.dispose()
  }

  def step(leaky: Boolean): Unit = {
    val batch = new NDArray(64 * 1024) // @blame
    for (_ <- 1 to 50) new NDArray(4096).dispose() // hot enough to be compiled
    updateMetric(batch, leaky)
    if (!leaky) batch.dispose()
  }

  def main(args: Array[String]): Unit =
    for (_ <- 1 to (if (args.length > 1) args(1).toInt else 1000)) {
      step(args(0) == "leaky")
      Thread.sleep(4)
    }
}
