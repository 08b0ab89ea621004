add_rocetop_test(model_tests SOURCES histogram_test.cpp tracker_test.cpp USES rocetop_input rocetop_model)
