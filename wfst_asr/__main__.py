from wfst_asr.cli import run

run()
