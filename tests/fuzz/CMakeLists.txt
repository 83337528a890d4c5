# libFuzzer comes with clang, whichever compiler builds the rest, so this has rules of its own.
# Only the target `fuzzer` needs clang.
set(sanitizers -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
set(sources ${CMAKE_CURRENT_SOURCE_DIR}/reader_fuzz.cpp ${CMAKE_CURRENT_SOURCE_DIR}/walker_fuzz.cpp)
foreach(folder base model trace symbolize analyze keepers render)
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
foreach(name reader_fuzz walker_fuzz)
  # The ordinary library supplies the embedded files.
  add_custom_command(OUTPUT ${name}
    COMMAND clang++ ${sanitizers} ${${name}_driver} ${name}.o ${objects}
            $<TARGET_FILE:leakline_report> -ldw -lelf -lz -o ${name}
    DEPENDS ${name}.o ${objects} leakline_report
    VERBATIM)
endforeach()
add_custom_target(fuzzer DEPENDS reader_fuzz walker_fuzz)
