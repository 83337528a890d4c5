# tests/system/test_unwinder.py preloads this.
set(sources sys/arch_${CMAKE_SYSTEM_PROCESSOR}.S stack/libunwind_file.S loader/elf.cpp loader/late_hooks.cpp loader/linking.cpp loader/module_map.cpp
            sys/memory.cpp loader/private_library.cpp
            sys/side_stack.cpp stack/libunwind.cpp stack/predictor.cpp stack/rules.cpp
            stack/stack_memory.cpp stack/unwinder.cpp)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/interpose/)
add_library(compare_unwinders MODULE compare.cpp ${sources})
set_target_properties(compare_unwinders PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_compile_definitions(compare_unwinders PRIVATE LEAKLINE_LIBUNWIND="${LIBUNWIND_LIBRARY}")
target_compile_options(compare_unwinders PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions>)
target_link_options(compare_unwinders PRIVATE -fuse-ld=bfd LINKER:--as-needed,-z,now
  LINKER:-T,${PROJECT_SOURCE_DIR}/interpose/sections.ld)
