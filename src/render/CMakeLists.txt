perftally_layer(render
  SOURCES *.cpp */*.cpp
  USES perftally_run
  PRIVATE nlohmann_json::nlohmann_json)

# perftally_embed(SOURCE file...)
# Makes each file a render::Asset that SOURCE can include as "render/FILE.inc". It is done when
# configuring, so that a cross-build runs no program of its own and the linter needs no build.
function(perftally_embed source)
  set(embedded ${PROJECT_BINARY_DIR}/embedded)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set_property(SOURCE ${source} APPEND PROPERTY INCLUDE_DIRECTORIES ${embedded})
  foreach(name IN LISTS ARGN)
    file(READ ${name} text)
    string(SHA256 digest "${text}")
    file(CONFIGURE OUTPUT ${embedded}/render/${name}.inc
      CONTENT "{R\"asset(@text@)asset\", \"@digest@\"}\n" @ONLY)
  endforeach()
endfunction()

perftally_embed(html/page.cpp html/page.html html/page.css html/page.js)
perftally_embed(profile/html.cpp profile/flame.html profile/flame.css profile/flame.js)
perftally_embed(compare/html.cpp compare/compare.css)
