// The optimiser gives wrong rows when a clause follows WITH ... ORDER BY ... LIMIT.
CALL enable_plan_optimizer=false
