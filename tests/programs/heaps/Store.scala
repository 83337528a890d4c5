// A Scala object that keeps every step's metrics. usage: scala Store SECONDS
import scala.collection.mutable

object Store {
  private val history = mutable.ArrayBuffer[Array[Float]]()
  @volatile var sink: AnyRef = null

  def main(args: Array[String]): Unit =
    for (step <- 1 to args(0).toInt * 20000) {
      sink = new Array[Byte](4096)
      history += new Array[Float](256) // @history
      if (step % 40 == 0) Thread.sleep(2)
    }
}
