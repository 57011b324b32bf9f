allot_module()
