find_package(PkgConfig REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf)
find_package(civetweb REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(Iconv REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
# These are plain paths, so that the wheel's build can name static libraries.
find_path(PUGIXML_INCLUDE_DIR pugixml.hpp REQUIRED)
find_library(PUGIXML_LIBRARY pugixml REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

file(GLOB embedded CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     render/html/* pytest/leakline_pytest/*.py ray/leakline_ray/*.py)
add_custom_command(
  OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} "-DFILES=${embedded}" -DOUTPUT=embedded.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${embedded}
  VERBATIM)

add_library(leakline_report STATIC embedded.cpp)
add_folders(leakline_report ${whole_folder} base model trace symbolize hosts keepers survey watch render)
# The analysis changes most often, so its units are small enough to rebuild in seconds.
add_folders(leakline_report 5
  analyze/job analyze/timeline analyze/measure analyze/decide analyze/findings
  analyze/memory analyze/summary analyze/gate)
target_include_directories(leakline_report SYSTEM PUBLIC
  ${PROTOZERO_INCLUDE_DIR} ${PUGIXML_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(leakline_report PUBLIC PkgConfig::libdw ${UTF8PROC_LIBRARY}
  nlohmann_json::nlohmann_json ${PUGIXML_LIBRARY} Iconv::Iconv ZLIB::ZLIB
  $<IF:$<BOOL:${LEAKLINE_BUNDLE}>,fmt::fmt-header-only,fmt::fmt>)

add_executable(leakline)
add_folders(leakline ${whole_folder} cli)
target_compile_definitions(leakline PRIVATE
  LEAKLINE_VERSION="${PROJECT_VERSION}" LEAKLINE_LIBDIR="${CMAKE_INSTALL_LIBDIR}")
target_link_libraries(leakline PRIVATE leakline_report CLI11::CLI11 prometheus-cpp::core civetweb::civetweb Threads::Threads)
install(TARGETS leakline RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
if(LEAKLINE_BUNDLE)
  target_link_libraries(leakline PRIVATE spdlog::spdlog_header_only -static-libstdc++ -static-libgcc)
  # An RPATH rather than a RUNPATH, so that it also serves the libraries that a package carries.
  target_link_options(leakline PRIVATE LINKER:--as-needed,--disable-new-dtags)
  set_target_properties(leakline PROPERTIES INSTALL_RPATH "$ORIGIN/../libexec/leakline")
  install(DIRECTORY ${LEAKLINE_BUNDLE}/ DESTINATION . USE_SOURCE_PERMISSIONS)
  # That toolchain adds its own folder to the search path.
  install(CODE [[file(RPATH_SET FILE "${CMAKE_INSTALL_PREFIX}/bin/leakline" NEW_RPATH "$ORIGIN/../libexec/leakline")]])
else()
  target_link_libraries(leakline PRIVATE spdlog::spdlog)
  add_dependencies(leakline preload)
endif()

include(packaging.cmake OPTIONAL)
