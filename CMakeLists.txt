cmake_minimum_required(VERSION 3.22)
# The command, the wheel and the .deb all take their version from here.
project(leakline VERSION 0.2.0 LANGUAGES C CXX ASM
        DESCRIPTION "Finds the line that leaks memory, shared memory or descriptors in a training job")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(BUILD_TESTING "Build the tests, which need Catch2" ON)
include(GNUInstallDirs)

# The build folder has the shape of an install, so the command and the library find each other.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
include_directories(${PROJECT_SOURCE_DIR})
# Designated initializers leave out the members whose defaults will do.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")

# The files of a folder include the same heavy headers, so compiling several as one unit takes a
# fraction of the time to build and to lint.
option(LEAKLINE_UNITY "Compile several files of a folder as one unit" ON)
function(add_folders target files_in_a_unit)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LEAKLINE_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    target_sources(${target} PRIVATE ${sources})
    list(FILTER sources EXCLUDE REGEX "/(main|log)\\.cpp$")
    set(index 0)
    foreach(source IN LISTS sources)
      math(EXPR unit "${index} / ${files_in_a_unit}")
      string(MAKE_C_IDENTIFIER ${folder}_${unit} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
      math(EXPR index "${index} + 1")
    endforeach()
  endforeach()
endfunction()
set(whole_folder 1000)

# scripts/package builds the command by itself, with the toolchain of an old system.
set(LEAKLINE_BUNDLE "" CACHE PATH "A prefix with libleakline.so and the command's libraries, to install with it")
if(NOT LEAKLINE_BUNDLE)
  add_subdirectory(interpose)
endif()
add_subdirectory(report)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/unwinder)
endif()
