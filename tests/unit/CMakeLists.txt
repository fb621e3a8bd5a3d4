pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each test_*.c is a program; the other files here are builders of test input that all of them may use.
file(GLOB tests CONFIGURE_DEPENDS test_*.c)
file(GLOB support CONFIGURE_DEPENDS *.c)
list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
if(support)
    add_library(test_support STATIC ${support})
    target_link_libraries(test_support PUBLIC librtdump PkgConfig::CMOCKA)
endif()

foreach(source ${tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(${name} PRIVATE $<TARGET_NAME_IF_EXISTS:test_support> librtdump PkgConfig::CMOCKA)
    target_compile_definitions(${name} PRIVATE COMMITTED_DUMPS="${PROJECT_SOURCE_DIR}/fixtures/dumps")
    add_test(NAME ${name} COMMAND ${name})
endforeach()
