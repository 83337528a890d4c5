# What an install has besides the programs.
install(FILES ${PROJECT_SOURCE_DIR}/docs/leakline.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_SOURCE_DIR}/scripts/leakline.bash
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME leakline)
