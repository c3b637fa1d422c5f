# CPack runs this on the staged files. Debian compresses manual pages, and its zsh looks for the
# completions of packages in a folder of its own.
if(CPACK_GENERATOR STREQUAL DEB)
  set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
  execute_process(COMMAND gzip -9n ${share}/man/man1/stet.1 RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "gzip could not compress the manual page: ${failed}")
  endif()
endif()
