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

# perftally_layer(NAME SOURCES pattern... [USES target...] [PRIVATE target...])
# One folder of src/, built as the static library perftally_NAME.
function(perftally_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES;PRIVATE")
  set(target perftally_${name})
  file(GLOB sources CONFIGURE_DEPENDS ${layer_SOURCES})
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC ${layer_USES} PRIVATE ${layer_PRIVATE})
  target_include_directories(${target}
    PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  set(options ${perftally_warnings} -ffunction-sections -fdata-sections -fno-semantic-interposition)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:${options}>")
endfunction()
