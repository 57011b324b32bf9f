allot_module()

# Each of these takes long enough to be worth a core of its own.
set_source_files_properties(baselines.cpp fair_horizon.cpp fair_share.cpp horizon.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
