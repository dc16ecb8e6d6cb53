from engine.record.profiles import store_profiles


async def test_a_profile_shows_once_it_is_stored_and_follows_the_cursor(dashboard, simulated):
    profile = {
        "values": [1, 10, 100],
        "nllh": [7.5, 5, 5.2],
        "interval95": [1.5, None],
        "best": 10,
        "log": True,
    }
    async with dashboard(simulated.run) as user:
        await user.press("3")
        await user.sees("No misfit")
        assert "Profile" not in user.screen
        store_profiles(simulated.run, simulated.run.state().fits[-1], {"k45": profile})
        await user.sees("Profile likelihood of k45: 95% from 1.5 to open", "95% level")
        await user.press("down")
        await user.sees("Profile likelihood of k44", "None is computed")
