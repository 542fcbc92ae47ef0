"""Every use of Faust's and aiokafka's private names. Both are pinned to exact versions for this package."""
