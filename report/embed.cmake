# Writes OUTPUT, which defines embedded_files() for FILES, given relative to this folder.
set(entries "")
foreach(path IN LISTS FILES)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${path} text)
  string(APPEND entries "      {\"${path}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"report/base/embedded.h\"

const std::map<std::string_view, std::string_view>& leakline::embedded_files() {
  static const std::map<std::string_view, std::string_view> files = {
${entries}  };
  return files;
}
")
