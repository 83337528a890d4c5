# libFuzzer comes with clang, whichever compiler builds the rest, so this has rules of its own.
# Only these targets need clang.
set(sanitizers -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
set(sources ${CMAKE_CURRENT_SOURCE_DIR}/reader_fuzz.cpp ${CMAKE_CURRENT_SOURCE_DIR}/walker_fuzz.cpp)
foreach(folder base model trace symbolize analyze keepers survey render)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/report/${folder}/*.cpp)
  list(TRANSFORM files REPLACE "(.+)" "#include \"\\1\"\n")
  string(JOIN "" text ${files})
  file(CONFIGURE OUTPUT ${folder}.cpp CONTENT "${text}")
  list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/${folder}.cpp)
endforeach()
set(objects)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_custom_command(OUTPUT ${name}.o
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} clang++ -std=c++20 -O0 -gline-tables-only ${sanitizers}
            -D_GLIBCXX_ASSERTIONS -I${PROJECT_SOURCE_DIR} -MD -MF ${name}.d -c ${source} -o ${name}.o
    DEPENDS ${source}
    DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/${name}.d
    VERBATIM)
  list(APPEND objects ${name}.o)
endforeach()
list(FILTER objects EXCLUDE REGEX "_fuzz")
set(reader_fuzz_driver -fsanitize=fuzzer)

# The ordinary library supplies the embedded files, and every folder that is not among the objects.
function(add_fuzzers target folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  foreach(name reader_fuzz walker_fuzz)
    add_custom_command(OUTPUT ${folder}${name}
      COMMAND clang++ ${sanitizers} ${${name}_driver} ${name}.o ${ARGN}
              $<TARGET_FILE:leakline_report> -ldw -lelf -lfmt -lpugixml -lutf8proc -lz -o ${folder}${name}
      DEPENDS ${name}.o ${ARGN} leakline_report
      VERBATIM)
  endforeach()
  add_custom_target(${target} DEPENDS ${folder}reader_fuzz ${folder}walker_fuzz)
endfunction()

add_fuzzers(fuzzer "" ${objects})
# Only the reader has the sanitizers' checks here, which saves CI five minutes of CPU time.
add_fuzzers(quick_fuzzer quick/ trace.o)
