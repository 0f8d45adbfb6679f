"""Finding the objects that a killed or failed apply made and that the state lacks, so that they can be imported.

For example, a job is killed after it has created `aws_vpc.main`, before the state is saved. A plain plan would create
a second VPC. tfmend finds the first, and the recovery's plan imports it. It asks the engine, not the cloud.

    results.py    what a search can conclude about an instance, and which conclusions need a person's yes
    matching.py   whether an object has the planned values
    cautions.py   what an import skips that the create would have done
    listing.py    asking the provider for its identity schemas, and for lists of its objects
    search.py     the search itself: a plan for each level of dependence

steps/after_a_kill.py runs the search, and asks. Adopting a stranger's object is worse than any duplicate, so whatever
is not certain waits for a person.
"""
