"""What `--auto-approve` may apply. Start with allow_list.py, which has the rules.

allow_list.py    which changes of a new plan are within the approved plan
same_values.py   whether a change has the approved values
same_code.py     whether a block has the approved code, variables, data sources and files
volatile.py      the values that differ in every plan, such as timestamp()
reasons.py       the reasons for a refusal
verify.py        the whole check of a new plan: the allow-list, --allow, and whether a lost replacement is missing
work_left.py     whether a new plan still holds any of the approved work
"""
