add_rocetop_test(links_tests SOURCES links_test.cpp owners_test.cpp USES rocetop_source)
