add_rocetop_test(ecn_tests SOURCES controller_test.cpp load_meter_test.cpp USES rocetop_ecn)
