# What `cmake --install` installs, and the .deb and the tarball that CPack makes of it.
include(GNUInstallDirs)

install(TARGETS stet)
install(FILES docs/stet.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES scripts/completions/stet.bash RENAME stet
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES scripts/completions/stet.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES scripts/completions/stet.zsh RENAME _stet DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES AUTHORS TYPE DOC)
install(FILES README.md TYPE DOC OPTIONAL)
install(DIRECTORY docs TYPE DOC PATTERN stet.1 EXCLUDE)
install(DIRECTORY schema DESTINATION ${CMAKE_INSTALL_DOCDIR}
  FILES_MATCHING PATTERN *.json PATTERN migrations EXCLUDE)
install(FILES scripts/demo-script.json TYPE DOC OPTIONAL)

# The licences of what is linked in, and the texts that they refer to, as Debian ships them.
if(STET_STATIC)
  set(licenses ${CMAKE_INSTALL_DOCDIR}/licenses)
  foreach(package libsqlite3 libjansson libev nettle libutf8proc libxxhash libzstd zlib1g libgumbo libpcre2 libcmark-gfm)
    install(FILES /usr/share/doc/${package}-dev/copyright DESTINATION ${licenses} RENAME ${package})
  endforeach()
  foreach(text Apache-2.0 GPL-2 GPL-3 LGPL-2 LGPL-3)
    install(FILES /usr/share/common-licenses/${text} DESTINATION ${licenses}/common-licenses)
  endforeach()
endif()

file(STRINGS AUTHORS first_author REGEX "^[^#].*<.*>$" LIMIT_COUNT 1 ENCODING UTF-8)
string(TOLOWER "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" platform)
string(REPLACE arm64 aarch64 platform ${platform}) # as the ACP registry spells it

set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_GENERATOR TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_SYSTEM_NAME ${platform})
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "${first_author}")
set(CPACK_PACKAGE_DESCRIPTION "\
A coding agent for editors that speak the Agent Client Protocol. It works by
itself or in front of another agent, and keeps every conversation in one
SQLite file.")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian-layout.cmake)

find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS AND NOT STET_STATIC)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps sees only what is linked, and these are loaded on first use.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4t64 | libcurl4, libzstd1, zlib1g, libgumbo3 | libgumbo2 | libgumbo1, libpcre2-8-0, cmark-gfm")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "bubblewrap, ca-certificates, ripgrep")
# The same modes whatever the umask of the one who builds.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

include(CPack)
