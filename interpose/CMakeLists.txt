# libunwind's file is embedded rather than linked: see stack/libunwind.h.
set(arch ${CMAKE_SYSTEM_PROCESSOR})
find_path(LIBUNWIND_INCLUDE_DIR libunwind-${arch}.h REQUIRED)
find_library(LIBUNWIND_LIBRARY libunwind-${arch}.so.8 REQUIRED)
set_source_files_properties(stack/libunwind_file.S PROPERTIES OBJECT_DEPENDS ${LIBUNWIND_LIBRARY})

file(GLOB_RECURSE assembly CONFIGURE_DEPENDS arch_${arch}.S libunwind_file.S)
add_library(preload SHARED ${assembly})
add_folders(preload ${whole_folder} sys loader ledger stack record runtimes kinds pools heaps scan
  monitor api lifecycle)
# clang-tidy looks for its settings above each unit.
configure_file(.clang-tidy .clang-tidy COPYONLY)
set_target_properties(preload PROPERTIES
  OUTPUT_NAME leakline
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/arch_${arch}.map;${CMAKE_CURRENT_SOURCE_DIR}/sections.ld")
target_include_directories(preload SYSTEM PRIVATE ${LIBUNWIND_INCLUDE_DIR})
target_compile_definitions(preload PRIVATE LEAKLINE_LIBUNWIND="${LIBUNWIND_LIBRARY}")
option(LEAKLINE_CHECKED "Assert invariants, and take each cached answer again the slow way" OFF)
set(LEAKLINE_WITHOUT none CACHE STRING "An accelerator of sys/checks.h to leave out")
target_compile_definitions(preload PRIVATE
  LEAKLINE_CHECKED=$<BOOL:${LEAKLINE_CHECKED}> LEAKLINE_WITHOUT=${LEAKLINE_WITHOUT})
target_compile_options(preload PRIVATE $<$<COMPILE_LANGUAGE:CXX>:
  # The hooks rely on tail calls, whatever the build type.
  -O3
  # Exceptions and cancellation pass through the hooks, but never start in them.
  -fno-exceptions -fno-rtti -fno-threadsafe-statics -fasynchronous-unwind-tables
  # The program may pass null where libc's headers say that it does not.
  -fno-delete-null-pointer-checks
  -fno-math-errno -fno-strict-aliasing -fno-plt -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -ffunction-sections>)
# Of libstdc++ only std::map's rebalancing is linked in, and nothing of it is exported.
target_link_options(preload PRIVATE
  -static-libstdc++ -static-libgcc -fuse-ld=bfd
  LINKER:--exclude-libs=ALL,--gc-sections,--as-needed,-z,now,-z,defs,-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/arch_${arch}.map
  LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/sections.ld)
# Before glibc 2.34 these define some of what we hook. Were one loaded later, we would have hidden
# those hooks by then. We import nothing from them, so the order of the search stays as it was.
target_link_libraries(preload PRIVATE
  -Wl,--push-state,--no-as-needed -l:libpthread.so.0 -l:libdl.so.2 -l:librt.so.1 -Wl,--pop-state)
# The hot path crosses several files. Link-time optimisation would drop the versioned hooks.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(preload PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-flto>)
  target_link_options(preload PRIVATE -flto=auto)
  set_source_files_properties(lifecycle/exit.cpp kinds/child/hooks.cpp kinds/stream/hooks.cpp
    PROPERTIES COMPILE_OPTIONS -fno-lto)
endif()
install(TARGETS preload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
