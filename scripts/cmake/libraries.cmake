# Finds the libraries that stet uses, and sets LIBRARY_INCLUDE_DIRS and LIBRARIES.
find_package(PkgConfig REQUIRED)
pkg_check_modules(LINKED REQUIRED sqlite3>=3.37 jansson>=2.13 nettle libutf8proc)
# Headers only: xxHash is compiled inline, and the others are loaded on first use.
pkg_check_modules(HEADERS REQUIRED libcurl libxxhash libzstd zlib gumbo libpcre2-8 libcmark-gfm)
find_path(EV_INCLUDE_DIR ev.h REQUIRED)
set(LIBRARY_INCLUDE_DIRS ${EV_INCLUDE_DIR} ${LINKED_INCLUDE_DIRS} ${HEADERS_INCLUDE_DIRS})

if(STET_STATIC)
  # The program exports none of their symbols, so libcurl keeps to the zlib, zstd and nettle of the system.
  foreach(name ${LINKED_LIBRARIES} ev zstd z gumbo pcre2-8 cmark-gfm-extensions cmark-gfm)
    find_library(STATIC_${name} lib${name}.a HINTS ${LINKED_LIBRARY_DIRS} ${HEADERS_LIBRARY_DIRS} REQUIRED)
    list(APPEND LIBRARIES ${STATIC_${name}})
  endforeach()
else()
  find_library(EV_LIBRARY ev REQUIRED)
  set(LIBRARIES ${LINKED_LINK_LIBRARIES} ${EV_LIBRARY})
endif()
list(APPEND LIBRARIES ${CMAKE_DL_LIBS} m $<$<PLATFORM_ID:Darwin>:iconv>)

# A header, not a compiler flag, so that changing the option rebuilds only the few files that read it.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/linking.h CONTENT "#cmakedefine01 STET_STATIC\n")
