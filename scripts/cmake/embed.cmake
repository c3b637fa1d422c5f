# embed_text(FILE NAME) compiles FILE in as the string `const char NAME[]`.
function(embed_text file name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} hex HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
  set(source ${PROJECT_BINARY_DIR}/embedded/${name}.c)
  file(CONFIGURE OUTPUT ${source} CONTENT "const char @name@[] = {@bytes@ 0};\n" @ONLY)
  set(EMBEDDED_SOURCES ${EMBEDDED_SOURCES} ${source} PARENT_SCOPE)
endfunction()
