cmake_minimum_required(VERSION 3.18)
project(stet VERSION 0.2.0 LANGUAGES C
  DESCRIPTION "An Agent Client Protocol agent that never loses a conversation")

option(STET_TESTS "Build the tests (needs Criterion)" OFF)
option(STET_STRICT "Treat warnings in adapter/ as errors" OFF)
option(STET_STATIC "Link every library but libc and libcurl into the program" OFF)
option(STET_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(STET_SANITIZE)
  add_compile_options(-g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

include(scripts/cmake/libraries.cmake)
include(scripts/cmake/embed.cmake)
embed_text(schema/config.schema.json config_schema_text)
embed_text(schema/script.schema.json script_schema_text)
embed_text(schema/migrations/1.sql schema_format_1)
embed_text(schema/migrations/2.sql schema_format_2)
embed_text(schema/migrations/1-as-2.sql schema_format_1_as_2)
embed_text(adapter/store/check/check.sql store_check_sql)
foreach(step gather join annotate report)
  embed_text(adapter/store/recover/${step}.sql recover_${step}_sql)
endforeach()
embed_text(adapter/exchange/export/page.css export_page_style)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS adapter/*.c)
list(FILTER sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(stet_core STATIC ${sources} ${EMBEDDED_SOURCES})
target_include_directories(stet_core PUBLIC adapter ${PROJECT_BINARY_DIR}/include)
target_include_directories(stet_core SYSTEM PUBLIC ${LIBRARY_INCLUDE_DIRS})
target_compile_definitions(stet_core PUBLIC _GNU_SOURCE _DARWIN_C_SOURCE STET_VERSION="${PROJECT_VERSION}")
target_link_libraries(stet_core PUBLIC ${LIBRARIES})

add_executable(stet adapter/cli/main.c)
target_link_libraries(stet PRIVATE stet_core)

set(warnings -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes)
foreach(target stet_core stet)
  target_compile_options(${target} PRIVATE ${warnings} -fno-strict-aliasing $<$<BOOL:${STET_STRICT}>:-Werror>)
endforeach()

include(scripts/cmake/package.cmake)

add_executable(scale EXCLUDE_FROM_ALL scripts/bench/scale.c)
target_link_libraries(scale PRIVATE stet_core)

if(STET_TESTS)
  add_subdirectory(tests)
endif()
