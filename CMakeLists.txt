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
