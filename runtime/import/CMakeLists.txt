allot_module()
set_target_properties(allot_import PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
