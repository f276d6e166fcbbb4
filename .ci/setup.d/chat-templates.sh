# trl ships the chat templates of current open models. Only those files are read, so its own
# dependencies are not needed.
pip install -q --no-deps trl==1.20.0
