add_test(NAME TranslatorHookNames
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/hook_names.sh ${PROJECT_SOURCE_DIR}/translator)
set_tests_properties(TranslatorHookNames PROPERTIES LABELS host)

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_test(NAME Translator COMMAND sh -c "echo 'the translator is for x86-64 only'; exit 77")
  set_tests_properties(Translator PROPERTIES LABELS host SKIP_RETURN_CODE 77)
  return()
endif()

add_subdirectory(programs)

find_library(ZYDIS_FOR_ORACLE Zydis REQUIRED)
perftally_test(translator_test LABEL host
  SOURCES
    behaviour_test.cpp counts_test.cpp hot_traces_test.cpp models_test.cpp oracle/classifiers.cpp oracle/stepper.cpp
    random/changes.cpp random/control.cpp random/faults.cpp random/forms.cpp random/program.cpp
    random/writer.cpp ledger_trust_test.cpp reuse_test.cpp stale_code_test.cpp
  USES perftally_tool fmt::fmt ${ZYDIS_FOR_ORACLE})
target_include_directories(translator_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(translator_test PRIVATE
  "PROGRAMS=\"${CMAKE_CURRENT_BINARY_DIR}/programs\"")
add_dependencies(translator_test translated_programs)

perftally_test(opcode_table_test LABEL unit SOURCES opcode_table_test.cpp
  USES perftally_opcode_table_builder fmt::fmt)
