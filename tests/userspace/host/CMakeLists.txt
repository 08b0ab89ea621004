add_rocetop_test(host_tests SOURCES ports_test.cpp queue_pairs_test.cpp USES rocetop_host PkgConfig::libmnl)
