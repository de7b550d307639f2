# They run under the translator, so without sanitizers.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-O0;-Wall;-Wextra" LINK_OPTIONS "")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(by_function scenarios.c known.S)
target_compile_definitions(by_function PRIVATE _GNU_SOURCE)
target_link_libraries(by_function PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(by_function PRIVATE LINKER:-z,now)

add_executable(generator generator.c)
target_compile_definitions(generator PRIVATE _GNU_SOURCE)

add_executable(confined confined.cpp)
target_link_libraries(confined PRIVATE Threads::Threads)

foreach(name IN ITEMS first second)
  add_library(by_function_${name} MODULE plugin.S)
  target_compile_definitions(by_function_${name} PRIVATE NAME=${name})
  set_target_properties(by_function_${name} PROPERTIES LINKER_LANGUAGE C)
endforeach()
