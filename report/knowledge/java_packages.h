// Whose code a Java or Scala method is. The JVM does not tell which jar a class came from, so this
// goes by its package.
#pragma once

#include "interpose/format/ownership.h"

namespace leakline {

constexpr bool is_platform_class(std::string_view function) {
  return format::starts_with_any(
      function, {"java.", "javax.", "jdk.", "sun.", "com.sun.", "scala.", "dotty.", "kotlin.",
                 "kotlinx.", "clojure.", "groovy."});
}

constexpr bool is_library_class(std::string_view function) {
  return is_platform_class(function) ||
         // Machine learning and numerics.
         format::starts_with_any(
             function, {"ai.djl.", "ai.onnxruntime.", "breeze.", "dev.ludovic.", "ml.dmlc.",
                        "org.bytedeco.", "org.deeplearning4j.", "org.nd4j.", "org.pytorch.",
                        "org.tensorflow.", "smile.", "weka."}) ||
         // Spark, and what it and other engines are built on.
         format::starts_with_any(function, {"akka.",
                                            "ch.qos.",
                                            "com.amazonaws.",
                                            "com.codahale.",
                                            "com.esotericsoftware.",
                                            "com.fasterxml.",
                                            "com.github.luben.",
                                            "com.google.",
                                            "com.twitter.",
                                            "io.grpc.",
                                            "io.netty.",
                                            "it.unimi.",
                                            "net.jpountz.",
                                            "org.antlr.",
                                            "org.apache.",
                                            "org.codehaus.",
                                            "org.eclipse.",
                                            "org.glassfish.",
                                            "org.json4s.",
                                            "org.roaringbitmap.",
                                            "org.slf4j.",
                                            "org.sparkproject.",
                                            "org.springframework.",
                                            "org.xerial.",
                                            "py4j.",
                                            "software.amazon."}) ||
         // Tests and builds.
         format::starts_with_any(function, {"org.gradle.", "org.junit.", "org.scalatest.", "sbt."});
}

// The innermost frame of a sampled object's stack names its type, and is no code.
constexpr bool is_type_frame(std::string_view function, std::string_view file) {
  return file.empty() && function.starts_with("new ");
}

}  // namespace leakline
