find_package(Catch2 REQUIRED)
find_package(Threads REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*_test.cpp)
set(library_sources loader/elf.cpp loader/private_library.cpp sys/memory.cpp)
list(TRANSFORM library_sources PREPEND ${PROJECT_SOURCE_DIR}/interpose/)
add_executable(unit_tests unit/main.cpp ${unit_sources} ${library_sources})
target_compile_definitions(unit_tests PRIVATE SAMPLES_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
foreach(variant PACKED DATA THREAD_LOCAL)
  add_library(sample_${variant} MODULE unit/private_library_sample.c)
  target_compile_definitions(sample_${variant} PRIVATE NEEDS_${variant})
  target_link_options(sample_${variant} PRIVATE LINKER:-z,pack-relative-relocs)
  set_target_properties(sample_${variant} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(unit_tests sample_${variant})
endforeach()
target_link_libraries(unit_tests PRIVATE leakline_report Catch2::Catch2 Threads::Threads)
# Optimising Catch2's macros takes longer than running them, but for the tests with long loops.
target_compile_options(unit_tests PRIVATE -O0)
set_source_files_properties(unit/block_table_test.cpp unit/sampling_test.cpp
  PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(unit/main.cpp ${library_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(unit_tests PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME unit COMMAND unit_tests)

add_executable(corpus corpus/main.cpp corpus/stored.cpp corpus/variations.cpp)
set_target_properties(corpus PROPERTIES UNITY_BUILD ON)
target_compile_options(corpus PRIVATE -O1)
target_link_libraries(corpus PRIVATE leakline_report)

# Older sanitizers crash at start when the kernel randomises addresses by more bits than they expect.
execute_process(COMMAND setarch -R true RESULT_VARIABLE setarch_status OUTPUT_QUIET ERROR_QUIET)
if(setarch_status EQUAL 0)
  set(fixed_addresses setarch -R)
endif()

add_subdirectory(races)
add_subdirectory(fuzz)
