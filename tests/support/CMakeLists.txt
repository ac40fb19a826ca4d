add_library(test_support OBJECT test.c)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC PkgConfig::CHECK m)
