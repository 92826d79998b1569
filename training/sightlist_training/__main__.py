from sightlist_training.cli import main

if __name__ == "__main__":  # the loader's workers may import this again
    main()
