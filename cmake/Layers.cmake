# Each folder is compiled as one file, which takes half the time.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Designated initializers leave fields out on purpose.
set(perftally_warnings -Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND perftally_warnings -Wno-restrict) # GCC 12 warns falsely in std::string's operator+.
endif()
if(CMAKE_UNITY_BUILD) # These take a folder's files for one, or for headers.
  list(APPEND perftally_warnings -Wno-shadow
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wshadow=local>
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endif()
if(PERFTALLY_WERROR)
  list(APPEND perftally_warnings -Werror)
endif()

# For the shared libraries. clang leaves the sanitizers' symbols for the program to define.
set(perftally_defined)
if(NOT PERFTALLY_SANITIZE)
  set(perftally_defined LINKER:-z,defs)
endif()

# perftally_layer(NAME SOURCES pattern... [EXCEPT file...] [USES target...] [PRIVATE target...])
# The static library perftally_NAME. Each of its folders is compiled as one file.
function(perftally_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;EXCEPT;USES;PRIVATE")
  set(target perftally_${name})
  file(GLOB sources CONFIGURE_DEPENDS ${layer_SOURCES})
  list(TRANSFORM layer_EXCEPT PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  list(REMOVE_ITEM sources ${layer_EXCEPT})
  add_library(${target} STATIC ${sources})
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  target_link_libraries(${target} PUBLIC ${layer_USES} PRIVATE ${layer_PRIVATE})
  target_include_directories(${target}
    PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD_MODE GROUP
    POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  set(options ${perftally_warnings} -ffunction-sections -fdata-sections -fno-semantic-interposition)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:${options}>")
endfunction()

# perftally_embed(SOURCE file...)
# Makes each file an Asset that SOURCE can include as "FILE.inc". It is done when configuring, so
# that a cross-build runs no program of its own and the linter needs no build.
function(perftally_embed source)
  set(embedded ${PROJECT_BINARY_DIR}/embedded)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set_property(SOURCE ${source} APPEND PROPERTY INCLUDE_DIRECTORIES ${embedded})
  foreach(name IN LISTS ARGN)
    file(READ ${name} text)
    string(SHA256 digest "${text}")
    file(CONFIGURE OUTPUT ${embedded}/${name}.inc
      CONTENT "{R\"asset(@text@)asset\", \"@digest@\"}\n" @ONLY)
  endforeach()
endfunction()
